import { FORMAT } from '../layout.js';

/**
 * Notes in `meta`, each a time and a number: a caller's last sequence, and a queue's last wake-up.
 * They are not keys with a time to live, which the `volatile-*` policies would evict.
 */
export const NOTES = `
local NOTE_LIFE_MS = 15 * 60000
-- Until a claim answers a queue's wake-up, more of them within this time would tell nothing new.
local WAKE_MERGE_MS = 100

local function packNote(now, number) return format('%d %d', now, number) end

local function unpackNote(text)
  local at, number = string.match(text or '', '^(%d+) (%d+)$')
  return tonumber(at), tonumber(number)
end

local function wakeField(queue) return 'wake ' .. queue end

-- Done for each new caller, so that old notes go faster than new ones come.
local function forgetOldNotes(now)
  local sample = call('HRANDFIELD', META, '20', 'WITHVALUES')
  for index = 1, #sample, 2 do
    local at = unpackNote(sample[index + 1])
    if at and at < now - NOTE_LIFE_MS then call('HDEL', META, sample[index]) end
  end
end

local function wake(queue, now)
  local at = unpackNote(call('HGET', META, wakeField(queue)))
  if at and at <= now and now < at + WAKE_MERGE_MS then return end
  call('HSET', META, wakeField(queue), packNote(now, 0))
  -- A user who may not publish has still committed.
  redis.pcall('PUBLISH', request.channel, queue)
end
`;

/** Over `maxmemory`, Redis refuses a script whose first write may take memory, and no other. */
export const ALLOW_WHEN_FULL = `call('HDEL', META, '')`;

/** `Store.commit`, for a `CommitRequest`. Redis rolls nothing back, so every guard comes before the first write. */
export const COMMIT = `
local inserts, spans, records, demand = request.inserts, request.spans, request.records, request.claim
local hasWrites = inserts or spans or records
local now = clock()
local callerField = 'caller ' .. request.caller
local storedFormat, lastSeq, lastRunSeq, callerNote =
  unpack(call('HMGET', META, 'format', 'seq', 'lastRun', callerField))
checkFormat(storedFormat)

local _, lastSequence = unpackNote(callerNote)
if hasWrites and lastSequence and request.sequence <= lastSequence then
  ${ALLOW_WHEN_FULL}
  -- WAIT covers only what its own connection wrote, so a repeat writes too.
  call('HSET', META, callerField, packNote(now, lastSequence))
  return { 'repeated' }
end

local ids = inserts and checkInserts(inserts)
local selection = spans and checkSpans(spans)
if (inserts and not ids) or (spans and not selection) or (records and not checkRecords(records)) then
  return { 'conflict' }
end

if not request.grows then ${ALLOW_WHEN_FULL} end
if hasWrites then call('HSET', META, callerField, packNote(now, request.sequence)) end
if hasWrites and not callerNote then
  call('HSET', META, 'format', '${FORMAT}')
  forgetOldNotes(now)
end
if spans then rewrite(selection, applySpan) end
if inserts then
  lastSeq = tonumber(lastSeq) or 0
  insert(inserts, ids, lastSeq, tonumber(lastRunSeq))
  call('HSET', META, 'seq', format('%d', lastSeq + #ids), 'lastRun', format('%d', inserts[#inserts].seq))
end
if records then writeRecords(records, request.stamp) end

local claimed = demand and claim(demand, now)
if demand then
  for _, source in ipairs(demand.sources) do call('HDEL', META, wakeField(source.queue)) end
end
for _, queue in ipairs(request.notify) do wake(queue, now) end
return { 'committed', now, claimed }
`;
