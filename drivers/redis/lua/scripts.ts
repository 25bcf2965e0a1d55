import { BASICS, BATCHES } from './basics.js';
import { appendWith, COMMIT, NOTES } from './commit.js';
import { EDITS, JOINS, REWRITES } from './edits.js';
import { FILING, INSERTS } from './inserts.js';
import { LINES, SEARCHES } from './lines.js';
import {
  COUNT_JOBS,
  FIRST_BLOCKED,
  GET_JOBS,
  GET_RECORDS,
  LIST_KINDS,
  SCAN_JOBS,
  SCAN_RECORDS,
} from './reads.js';
import { RECORD_WRITES, RECORDS } from './records.js';
import { REPLIES, RUNS } from './runs.js';
import { CLAIMS, UPDATES } from './updates.js';
import { PROBE, TRIM_JOBS } from './upkeep.js';

const STORING = BATCHES + RUNS + LINES + EDITS + FILING;
const JOBS = BASICS + STORING + SEARCHES + REPLIES + REWRITES;
const FILED_JOBS = `${JOBS}
checkFormat(call('HGET', META, 'format'))
fileInbox()
`;

/** Every script, by name. */
export const SCRIPTS = {
  commit: JOBS + RECORDS + RECORD_WRITES + INSERTS + JOINS + UPDATES + CLAIMS + NOTES + COMMIT,
  append: BASICS + NOTES + appendWith(BATCHES + RECORDS + RECORD_WRITES, STORING),
  trimJobs: FILED_JOBS + TRIM_JOBS,
  getJobs: FILED_JOBS + GET_JOBS,
  scanJobs: FILED_JOBS + SCAN_JOBS,
  firstBlocked: FILED_JOBS + FIRST_BLOCKED,
  countJobs: FILED_JOBS + COUNT_JOBS,
  listQueues: `${FILED_JOBS} return call('HKEYS', COUNTS)`,
  listKinds: BASICS + LIST_KINDS,
  getRecords: BASICS + BATCHES + RECORDS + GET_RECORDS,
  scanRecords: BASICS + BATCHES + RECORDS + SCAN_RECORDS,
  now: `${BASICS} return clock()`,
  probe: BASICS + PROBE,
};

export type ScriptName = keyof typeof SCRIPTS;
