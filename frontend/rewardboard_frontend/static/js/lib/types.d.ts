// The JSON forms of the records in rewardboard.wire, which documents their fields.

/** JSON has no NaN or infinity, so they arrive spelled out. `Number(value)` reads them all. */
export type Float = number | "NaN" | "Infinity" | "-Infinity";

export type JobStatus = "queued" | "running" | "finished" | "failed" | "cancelled";
export type RunStatus = JobStatus | "crashed";
export type Role = "return" | "length" | "eval_return";
export type Axis = "steps" | "episodes" | "time";

export interface RunInfo {
  id: string;
  project: string;
  name: string;
  status: RunStatus;
  error: string | null;
  config: Record<string, unknown>;
  seed: number | null;
  env: string | null;
  device: string | null;
  source: string;
  details: Record<string, unknown>;
  roles: Partial<Record<Role, string>>;
  keys: string[];
  last: Record<string, { step: number; value: Float }>;
  warnings: string[];
  tags: string[];
  note: string;
  archived: boolean;
  deleted: number | null;
  job: string | null;
  created: number;
  ended: number | null;
  updated: number;
  revision: number;
}

export interface Project {
  name: string;
  runs: number;
  updated: number;
}

export interface Changes {
  cursor: number;
  runs: Record<string, number>;
  jobs: Record<string, number>;
}

export interface ChartData {
  run: string;
  key: string;
  steps: number[];
  mean: number[];
  low: number[];
  high: number[];
  count: number[];
  non_finite: { step: number; value: Float; count: number }[];
}

export interface BandData {
  steps: number[];
  center: number[];
  low: number[];
  high: number[];
  n: number[];
}

export interface StoredBlob {
  digest: string;
  size: number;
}

export interface RunFile {
  id: string;
  run: string;
  name: string;
  kind: "video" | "table" | "other";
  blob: StoredBlob;
  step: number | null;
  video: {
    state: "ready" | "converting" | "unreadable";
    playable: StoredBlob | null;
    problem: string | null;
    frames: number | null;
    fps: number | null;
  } | null;
  created: number;
}

export interface Checkpoint {
  id: string;
  run: string;
  name: string;
  entry: string;
  files: Record<string, StoredBlob>;
  step: number | null;
  env: string | null;
  created: number;
}

export interface EvaluationRequest {
  episodes: number;
  seed: number;
  deterministic: boolean;
  videos: number;
  max_steps: number | null;
  env: string | null;
  device: string;
  options: Record<string, string>;
}

export interface Outcome {
  env: string;
  wrappers: Record<string, unknown>;
  device: string;
  checkpoint_devices: string[];
  max_steps: number | null;
  versions: Record<string, string>;
  assumptions: string[];
  warnings: string[];
  returns: Float[];
  lengths: number[];
  truncated: boolean[];
}

export type Summary = { count: number } & Record<
  "mean" | "std" | "min" | "q25" | "median" | "q75" | "max",
  Float
>;

export interface Evaluation {
  id: string;
  run: string;
  checkpoint: string | null;
  step: number | null;
  request: EvaluationRequest;
  status: JobStatus;
  job: string | null;
  error: string | null;
  outcome: Outcome | null;
  returns: Summary | null;
  lengths: Summary | null;
  created: number;
}

export interface Episode {
  id: string;
  run: string;
  evaluation: string | null;
  index: number;
  step: number | null;
  seed: number | null;
  episode_return: Float;
  length: number;
  truncated: boolean;
  video: string | null;
  created: number;
}

export interface Trace {
  rewards: Float[];
  actions: unknown[] | null;
  values: Float[] | null;
}

export interface Job {
  id: string;
  kind: "train" | "evaluate" | "record" | "inspect" | "convert" | "command";
  run: string;
  title: string;
  spec: Record<string, unknown>;
  device: string;
  status: JobStatus;
  waiting: string | null;
  cancelling: boolean;
  attempt: number;
  interruptions: string[];
  worker: string | null;
  placed: string | null;
  progress: { done: number; total: number; seconds_left: number | null } | null;
  result: Record<string, unknown>;
  error: string | null;
  created: number;
  started: number | null;
  ended: number | null;
  updated: number;
  revision: number;
}

export interface Device {
  name: string;
  model: string;
  slots: number;
  load: number | null;
  memory_used: number | null;
  memory_total: number | null;
}

export interface WorkerInfo {
  id: string;
  name: string;
  host: string;
  devices: Device[];
  allow_commands: boolean;
  slurm: boolean;
  plugins: string[];
  connected: boolean;
  seen: number;
  jobs: Job[];
}

export interface Example {
  filename: string;
  title: string;
  config: string;
}
