import type { Axis, ChartData, Role } from "../lib/types.js";

/** How every chart on the page is drawn. */
export interface View {
  axis: Axis;
  /** In the axis' units, with time in milliseconds. Null where the data decide. */
  from: number | null;
  to: number | null;
  log: boolean;
  smoothing: number;
  center: "mean" | "median" | "iqm";
  spread: "interval" | "stderr" | "std" | "range";
  seeds: boolean;
  /** Ids of the groups that are switched off. */
  hidden: string[];
}

/** A group's name and line. */
export interface Look {
  id: string;
  label: string;
  color: string;
  dash: string;
}

/** The runs behind one curve: a group on one environment, or a single run. */
export interface Source extends Look {
  runs: string[];
  names: string[];
  keys: string[];
  roles: Partial<Record<Role, string[]>>;
  /** The highest step of any series. */
  steps: number;
  revision: number;
}

/** The sources that may share a chart. */
export interface Panel {
  env: string | null;
  sources: Source[];
}

export interface Finding {
  kind: "non_finite" | "collapse" | "silent" | "step_cap";
  step: number | null;
  key: string | null;
  message: string;
  severity: "warning" | "note";
}

/** What one chart shows. */
export interface Metric {
  id: string;
  /** A series name, or a role such as "@return". */
  key: string;
  /** The names under which the series was logged. */
  names: string[];
  title: string;
  subtitle: string;
  section: string;
  sources: Source[];
  /** Where the axis of steps ends for all of an environment's charts. */
  steps: number;
  findings: Finding[];
  legend: boolean;
  /** The groups that a reader would look for in this chart, but that have no such series. */
  lacking: string[];
}

export interface Range {
  x: number[];
  low: number[];
  high: number[];
}

/** A source's data. For a single run, low and high are the extremes of its raw points. */
export interface Curve extends Range {
  source: Source;
  y: number[];
  /** Runs at each x. Null for a single run. */
  n: number[] | null;
  /** The unsmoothed range of a smoothed group. */
  raw: Range | null;
  seeds: ChartData[];
  nonFinite: ChartData["non_finite"];
}

/** What the pointer or the keyboard is on. */
export interface Focus {
  group: string;
  run?: string;
}
