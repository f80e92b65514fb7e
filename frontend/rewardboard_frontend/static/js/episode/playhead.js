/**
 * The step that the videos, plots and readouts of a viewer share.
 *
 * "move" fires whenever the step changes; "seek" when the user chose it, so that videos must jump;
 * "control" when playing or speed changes.
 */
export class Playhead extends EventTarget {
  step = 0;
  playing = false;
  speed = 1;

  /** @param {number} length The steps of the longest episode. */
  constructor(length) {
    super();
    this.last = Math.max(0, length - 1);
  }

  /** Follow the video that is playing. @param {number} step */
  advance(step) {
    this.step = Math.max(0, Math.min(this.last, Math.round(step)));
    this.dispatchEvent(new Event("move"));
  }

  /** @param {number} step */
  seek(step) {
    this.advance(step);
    this.dispatchEvent(new Event("seek"));
  }

  /** Pausing also seeks, so that every video rests on exactly the frame of the step. @param {boolean} playing */
  setPlaying(playing) {
    if (playing === this.playing) return;
    if (playing && this.step === this.last) this.seek(0);
    this.playing = playing;
    this.dispatchEvent(new Event("control"));
    if (!playing) this.seek(this.step);
  }

  /** @param {number} speed */
  setSpeed(speed) {
    this.speed = speed;
    this.dispatchEvent(new Event("control"));
  }
}
