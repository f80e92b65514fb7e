import { render } from "../lib/dom.js";
import { videoTile } from "./gallery.js";

/** A run's newest video. A newer one waits while this one is being watched. */
class LatestVideo extends HTMLElement {
  /** @param {import("./gallery.js").Recording} video */
  set video(video) {
    const player = this.querySelector("video");
    const watching = player && player.currentTime > 0 && !player.ended;
    if (!watching) render(this, videoTile(video));
  }
}

customElements.define("rb-latest-video", LatestVideo);
