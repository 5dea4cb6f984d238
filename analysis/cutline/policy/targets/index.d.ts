// Cutline's policy runtime: its types.

/** Give as much of `rule`, `track`, `question`, `kind` and `model` as picks out one rule. */
export interface DecideOptions {
  rule?: string;
  track?: string;
  question?: string;
  kind?: string;
  /** The model that gave the response. It also picks a later stage of a review or a cascade. */
  model?: string;
  /** The case's value of the field that the rule is sliced by, where the response does not hold it. */
  slice?: string | number | boolean | null;
  /** Decide normally for a model version that was not seen in tuning. */
  allowNewVersions?: boolean;
}

export interface RecordOptions extends DecideOptions {
  /** What the service did. Default: what the policy decided. */
  action?: string;
  /** Names the case, so that labels and other records can join it. Default: the response's, or a random one. */
  id?: string | number;
  time?: Date;
  /** Further columns for `cutline import`, such as `text` or `user_id`. */
  fields?: Record<string, unknown>;
}

export type Action =
  | "flag" | "pass" | "accept" | "hold" | "allow" | "review" | "block"
  | "call" | "skip" | "retrieve" | "escalate" | "run" | "approve";

export interface Decision {
  action: Action;
  reason: string;
  rule: string;
  /** The signal; null where there was none. */
  value: number | null;
  /** The model's prediction. */
  answer: string | null;
  /** The rule could not be applied, so this is its safe action. */
  cautious: boolean;
}

/** One line of a decision log. */
export interface DecisionRecord {
  format: "cutline-decision";
  id: string;
  time: string;
  track: string;
  rule: string;
  kind: string;
  question: string | null;
  stage: number;
  action: string;
  decided: Action;
  cautious: boolean;
  fields: Record<string, unknown>;
  responses: Record<string, unknown>[];
}

export interface Rule {
  readonly name: string;
  readonly kind: string;
  readonly tracks: readonly string[];
  readonly question: string | null;
  readonly thresholds: Readonly<Record<string, number | "never">>;
}

/** A policy cannot be read, or has no rule for what was asked. A bad response never throws. */
export class PolicyError extends Error {}

export class Policy {
  /** From a policy file's text. */
  static parse(text: string): Policy;
  /** From a policy file's parsed JSON. */
  constructor(document: unknown);
  readonly rules: readonly Rule[];
  /** `response` is a parsed reply, one answer, a bare score or an agent's step. */
  decide(response: unknown, options?: DecideOptions): Decision;
  /** The decision as a line for `cutline import`. Write it with `JSON.stringify`. */
  record(response: unknown, options?: RecordOptions): DecisionRecord;
}
