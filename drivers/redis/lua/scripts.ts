import { BASICS } from './basics.js';
import { COMMIT, NOTES } from './commit.js';
import { EDITS, REWRITES } from './edits.js';
import { INSERTS } from './inserts.js';
import { LINES, SEARCHES } from './lines.js';
import { COUNT_JOBS, GET_JOBS, GET_RECORDS, SCAN_JOBS, SCAN_RECORDS } from './reads.js';
import { RECORD_WRITES, RECORDS } from './records.js';
import { REPLIES, RUNS } from './runs.js';
import { CLAIMS, UPDATES } from './updates.js';
import { PROBE, TRIM_JOBS } from './upkeep.js';

const READING = BASICS + RUNS + LINES + SEARCHES + REPLIES;
const WRITING = READING + EDITS + REWRITES;

/** Every script, by name. */
export const SCRIPTS = {
  commit: WRITING + RECORDS + RECORD_WRITES + INSERTS + UPDATES + CLAIMS + NOTES + COMMIT,
  /** A commit of nothing but inserts. Lua makes a script's functions anew at each call, so it leaves out the rest. */
  insert: BASICS + RUNS + LINES + EDITS + INSERTS + NOTES + COMMIT,
  trimJobs: WRITING + TRIM_JOBS,
  getJobs: READING + GET_JOBS,
  scanJobs: READING + SCAN_JOBS,
  countJobs: READING + COUNT_JOBS,
  listQueues: `${BASICS} return call('HKEYS', COUNTS)`,
  getRecords: BASICS + RECORDS + GET_RECORDS,
  scanRecords: BASICS + RECORDS + SCAN_RECORDS,
  now: `${BASICS} return clock()`,
  probe: BASICS + PROBE,
};

export type ScriptName = keyof typeof SCRIPTS;
