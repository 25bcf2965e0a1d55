import { ID_LENGTH } from '../layout.js';

/** Adding jobs. The arguments after the request are the bodies of each new run, then large payloads after their ids. */
export const INSERTS = `
-- Jobs that come one by one join the last run while it is this small. That halves their memory.
local MAX_GROWN_JOBS, MAX_GROWN_BYTES = 8, 4096

-- The ids of the new jobs, or nothing if one is taken.
local function checkInserts(runs)
  local ids = {}
  for index, run in ipairs(runs) do
    run.bodies = ARGV[index + 1]
    pushIds(ids, run)
  end
  local found = readAll(IDS, ids)
  for index = 1, #found do
    if found[index] then return nil end
  end
  return ids
end

-- Extends a new run backwards over the last one that was inserted, if the two are alike.
local function absorb(run, lastRunSeq)
  if not lastRunSeq or run.seq + run.count - lastRunSeq > MAX_GROWN_JOBS then return end
  local head, bodies = unpack(call('HMGET', RUNS, headField(lastRunSeq), bodiesField(lastRunSeq)))
  if not head or #bodies + #run.bodies > MAX_GROWN_BYTES then return end
  local last = unpackHead(head)
  local isAlike = last.version == 0 and last.seq + last.count == run.seq and last.rank + last.count == run.rank
    and last.queue == run.queue and last.status == run.status and last.hold == run.hold and last.at == run.at
    and last.states == '' and run.states == ''
  if not isAlike then return end
  pushPair(oldEntries, entryOf(last, last.status), entryOf(last, ANY))
  local lastIdsEnd, idsEnd = last.count * ${ID_LENGTH}, run.count * ${ID_LENGTH}
  run.bodies = sub(bodies, 1, lastIdsEnd) .. sub(run.bodies, 1, idsEnd)
    .. sub(bodies, lastIdsEnd + 1) .. sub(run.bodies, idsEnd + 1)
  run.seq, run.rank, run.count = last.seq, last.rank, last.count + run.count
  run.hasLarge = run.hasLarge or last.hasLarge
end

local function insert(runs, ids, lastSeq, lastRunSeq)
  local pairs, passed = {}, 0
  for index, run in ipairs(runs) do
    run.seq, run.version, run.lease = lastSeq + passed + 1, 0, ''
    run.rank = run.seq + run.rankOffset
    local queue = run.queue
    for job = passed + 1, passed + run.count do
      pairs[job * 2 - 1], pairs[job * 2] = ids[job], format('%d %s', lastSeq + job, queue)
    end
    passed = passed + run.count
    tally(run, run.count)
    if index == 1 then absorb(run, lastRunSeq) end
    create(run, false)
  end
  for index = #runs + 2, #ARGV, 2 do pushPair(newFields, ARGV[index], ARGV[index + 1]) end
  writeAll('HSET', IDS, pairs)
  flush()
end
`;
