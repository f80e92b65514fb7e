/** Short names for what a health check can find. */
export const FINDING_TITLES = {
  non_finite: "Non-finite value",
  collapse: "Return collapsed",
  silent: "Went silent",
  step_cap: "Step cap reached",
};
