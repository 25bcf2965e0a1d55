import { FORMAT, ID_LENGTH, MAX_RUN_JOBS } from '../layout.js';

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

-- Each new caller clears away some old notes, so that they go faster than new ones come.
local function welcomeCaller(now)
  call('HSET', META, 'format', '${FORMAT}')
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

/** How both kinds of commit begin: a repeat ends here. */
const OPENING = `
local now = clock()
local callerField = 'caller ' .. request.caller
local storedFormat, lastSeq, callerNote = unpack(call('HMGET', META, 'format', 'seq', callerField))
checkFormat(storedFormat)
lastSeq = tonumber(lastSeq) or 0

local _, lastSequence = unpackNote(callerNote)
if request.sequence and lastSequence and request.sequence <= lastSequence then
  ${ALLOW_WHEN_FULL}
  -- WAIT covers only what its own connection wrote, so a repeat writes too.
  call('HSET', META, callerField, packNote(now, lastSequence))
  return { 'repeated' }
end
`;

/** `Store.commit`, for a `CommitRequest`. Redis rolls nothing back, so every guard comes before its writes. */
export const COMMIT = `${OPENING}
if request.grows then call('HSET', META, 'format', '${FORMAT}') else ${ALLOW_WHEN_FULL} end
fileInbox()

local inserts = request.inserts and unpackInserts(request.inserts, lastSeq)
local spans, records, demand = request.spans, request.records, request.claim
local ids = inserts and checkInserts(inserts)
local runs = spans and checkSpans(unpackSpans(spans))
local recordFields, storedAts
if records then recordFields, storedAts = checkRecords(records) end
if (inserts and not ids) or (spans and not runs) or (records and not recordFields) then return { 'conflict' } end

if request.sequence then
  call('HSET', META, callerField, packNote(now, request.sequence))
  if not callerNote then welcomeCaller(now) end
end
if spans then rewriteJoining(runs, applySpan) end
if inserts then insert(inserts, ids, lastSeq) end
if records then writeRecords(records, recordFields, storedAts) end

local claimed = demand and claim(demand, now)
saveCounts()
for _, source in ipairs(demand and demand.sources or {}) do call('HDEL', META, wakeField(source.queue)) end
for _, queue in ipairs(request.notify) do wake(queue, now) end
return { 'committed', now, claimed }
`;

/**
 * A commit of one small job and perhaps records, such as its unique key: an `AppendRequest` and then the job
 * as the inbox holds it. It takes a third of the time of `COMMIT`, and Lua makes the functions for records
 * and for filing only where they are needed.
 */
export const appendWith = (recording: string, filing: string): string => `${OPENING}
local shape, bodies, seq = ARGV[2], ARGV[3], lastSeq + 1
local id = sub(bodies, 1, ${ID_LENGTH})
if call('HGET', IDS, id) then return { 'conflict' } end

local function record() end
if request.records then
  ${recording}
  local fields, storedAts = checkRecords(request.records)
  if not fields then return { 'conflict' } end
  record = function() writeRecords(request.records, fields, storedAts) end
end

-- A full Redis refuses this first write, and so the commit.
call('HSET', META, callerField, packNote(now, request.sequence), 'seq', format('%d', seq))
record()
call('HSET', IDS, id, pack(LOCATOR, seq, request.queue))
local isFull = call('RPUSH', INBOX, shape, bodies) >= ${MAX_RUN_JOBS} * 2
if not callerNote then welcomeCaller(now) end
for _, queue in ipairs(request.notify) do wake(queue, now) end
if isFull then
  ${filing}
  fileInbox()
end
return { 'committed', now }
`;
