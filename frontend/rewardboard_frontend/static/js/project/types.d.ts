// The JSON forms of the records in rewardboard.wire.analysis, which documents their fields.

import type { Float, Role, RunStatus } from "../lib/types.js";

export interface Filter {
  column: string;
  operator: string;
  value: string;
}

export interface RunRow {
  id: string;
  project: string;
  name: string;
  status: RunStatus;
  tags: string[];
  note: string;
  archived: boolean;
  cells: unknown[];
}

export interface RunTable {
  columns: string[];
  rows: RunRow[];
  offset: number;
  matching: number;
  total: number;
}

export interface Members {
  env: string | null;
  runs: string[];
  names: string[];
  omitted: number;
  keys: string[];
  roles: Partial<Record<Role, string[]>>;
  steps: number;
  revision: number;
}

export interface Group {
  id: string;
  label: string;
  color: number;
  members: Members[];
}

export interface Groups {
  groups: Group[];
  matching: number;
  ignored: string[];
}

export interface Estimate {
  value: number;
  low: number | null;
  high: number | null;
}

export interface Scores {
  values: Float[];
  mean: Estimate;
  iqm: Estimate;
}

export interface Standing {
  group: string;
  runs: string[];
  final: Scores;
  best: Scores;
}

export interface Improvement {
  group: string;
  over: string;
  final: Estimate;
  best: Estimate;
  verdict: "better" | "unclear" | "too_few";
}

export interface Ranking {
  envs: (string | null)[];
  standings: Standing[];
  improvements: Improvement[];
  conclusion: string;
  notes: string[];
}

export interface Comparison {
  key: string;
  groups: Group[];
  differences: { key: string; values: (string | null)[][] }[];
  rankings: Ranking[];
  notes: string[];
}
