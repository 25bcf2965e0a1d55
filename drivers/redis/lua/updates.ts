import { CONTROL_KIND, PROMOTE_LIMIT } from '../../../src/store/store.js';

/** Updates and deletes, which come as spans: see `Span`. */
export const UPDATES = `
local function unpackSpans(fields)
  local spans = {}
  for index = 1, #fields, 11 do
    local queue, seq, count, version, lastId, status, hold, rank, at, lease, states = unpack(fields, index, index + 10)
    spans[#spans + 1] = {
      queue = queue, seq = seq, count = count, version = version, lastId = lastId,
      status = status, hold = hold, rank = rank, at = at, lease = lease, states = states,
    }
  end
  return spans
end

-- The runs of the spans' jobs, or nothing if a guard fails.
local function checkSpans(spans)
  -- All new jobs have version 0, and after a failover a seq may be given again, so there the id must match too.
  local ids, expected = {}, {}
  for _, span in ipairs(spans) do
    if span.version == 0 then
      ids[#ids + 1] = span.lastId
      expected[#ids] = pack(LOCATOR, span.seq + span.count - 1, span.queue)
    end
  end
  for index, found in ipairs(readAll(IDS, ids)) do
    if found ~= expected[index] then return nil end
  end
  return runsOfSpans(spans)
end

local function applySpan(run, span)
  if not span.status then return false end
  local skip = run.seq - span.seq
  run.status, run.hold, run.rank, run.at, run.lease = span.status, span.hold, span.rank + skip, span.at, span.lease
  run.states, run.version = statesOf(span, skip, run.count), request.stamp
  return true
end
`;

/** The steps of a `Claim`. */
export const CLAIMS = `
local function nextDueAt(queue)
  local entry = call('ZRANGEBYLEX', LINES, lineStart(queue, DELAYED), lineEnd(queue, DELAYED), 'LIMIT', '0', '1')[1]
  return entry and (unpackEntry(entry))
end

-- Gives the time of the earliest job that is still delayed.
local function promote(queue, now)
  local dueAt = nextDueAt(queue)
  if not dueAt or dueAt > now then return dueAt end
  local due = runsBetween(lineStart(queue, DELAYED), timeBound(queue, DELAYED, now + 1), ${PROMOTE_LIMIT})
  rewrite(due, function(run)
    run.status, run.version = WAITING, request.stamp
    return true
  end)
  return nextDueAt(queue)
end

local function claim(demand, now)
  local taken, room, isStale, earliest = {}, demand.limit, false, nil
  local function reserve(run)
    run.status, run.at, run.lease, run.version = RESERVED, now, demand.lease, request.stamp
    taken[#taken + 1], room = run, room - run.count
    return true
  end
  for _, source in ipairs(demand.sources) do
    if room == 0 then break end
    local queue = source.queue
    isStale = unpackRecord(call('HGET', RECORDS, recordField('${CONTROL_KIND}', queue))) ~= source.controlVersion
    if isStale then break end
    local dueAt = promote(queue, now)
    if dueAt then earliest = math.min(dueAt, earliest or dueAt) end
    local runs = runsBetween(lineStart(queue, WAITING), lineEnd(queue, WAITING), math.min(room, source.limit))
    if #runs > 0 then rewrite(runs, reserve) end
  end
  local texts = {}
  for index, run in ipairs(taken) do texts[index * 2 - 1], texts[index * 2] = run.head, run.bodies end
  return { replyWith(texts, demand.payloadLimit), isStale and 1 or 0, earliest or false }
end
`;
