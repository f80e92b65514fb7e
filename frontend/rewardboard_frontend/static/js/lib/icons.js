/** Line icons on a 16 by 16 grid. They are decoration: give their button a label. */

const PATHS = {
  alert: "M8 2.2 14.4 13.4H1.6ZM8 6.4v3.2M8 11.5v.1",
  back: "M12 3.5v9L6 8ZM4 3.5v9",
  chevron: "m4.5 6.5 3.5 3.5 3.5-3.5",
  close: "m4 4 8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8ZM10.5 3V2.5h-8v8H3",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  edit: "m2.7 13.3.7-3 7.6-7.6L13.3 5l-7.6 7.6Z",
  forward: "M4 3.5v9L10 8ZM12 3.5v9",
  info: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12ZM8 7.5V11M8 5.2v.1",
  more: "M3 8a.5.5 0 1 0 0-.01M8.5 8a.5.5 0 1 0 0 .01M14 8a.5.5 0 1 0 0 .01",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  pin: "M6 2.5h4l-.4 4 2.4 3H4l2.4-3ZM8 9.5V14",
  play: "M4.5 3v10L13 8Z",
  upload: "M8 11V3M4.8 6 8 2.8 11.2 6M3 13.5h10",
  video: "M1.8 4h8.7v8H1.8ZM10.5 7l3.7-2.2v6.4L10.5 9",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg
    .appendChild(document.createElementNS(svg.namespaceURI, "path"))
    .setAttribute("d", PATHS[name]);
  return svg;
}
