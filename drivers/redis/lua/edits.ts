import { GROUP_HOLD, JOB_STATUSES } from '../../../src/store/store.js';
import { ID_LENGTH, MAX_RUN_CHARS, MAX_RUN_JOBS } from '../layout.js';

/** Changes to runs, gathered so that `flush` makes them with one command for each kind. */
export const EDITS = `
local oldEntries, oldFields, oldIds, newEntries, newFields = {}, {}, {}, {}, {}
-- Runs that join a line ordered by rank, where they may fall among the jobs of another run.
local unplaced = {}
-- By queue, and then by status + 1.
local countChanges = {}

local function tally(run, change)
  local changes, hold = countChanges[run.queue], run.hold
  if not changes then
    changes = { ${[...JOB_STATUSES, 'ANY', 'GROUPED'].map(() => 0)} }
    countChanges[run.queue] = changes
  end
  changes[run.status + 1] = changes[run.status + 1] + change
  if hold ~= '' and sub(hold, 1, ${GROUP_HOLD.length}) == '${GROUP_HOLD}' then
    changes[GROUPED + 1] = changes[GROUPED + 1] + change
  end
end

-- Comes last, when the changes of a commit and its claim have mostly cancelled out.
local function saveCounts()
  for queue, changes in pairs(countChanges) do
    for status = 0, GROUPED do
      if changes[status + 1] ~= 0 then
        local field = countField(status, queue)
        if call('HINCRBY', COUNTS, field, format('%d', changes[status + 1])) == 0 then call('HDEL', COUNTS, field) end
        changes[status + 1] = 0
      end
    end
  end
end

-- Stores a run's head and puts it in line. isInPlace: its jobs stood just there before.
local function link(run, isInPlace)
  run.head = packHead(run)
  pushPair(newFields, headField(run.seq), run.head)
  if isInPlace or run.status > BLOCKED then
    pushPair(newEntries, '0', entryOf(run, run.status))
  else
    unplaced[#unplaced + 1] = run
  end
end

local function create(run, isInPlace)
  pushPair(newFields, bodiesField(run.seq), run.bodies)
  pushPair(newEntries, '0', entryOf(run, ANY))
  link(run, isInPlace)
end

local function destroy(run)
  pushPair(oldFields, headField(run.seq), bodiesField(run.seq))
  pushPair(oldEntries, entryOf(run, run.status), entryOf(run, ANY))
end

local function cut(run, count, isInPlace)
  loadBodies({ run })
  destroy(run)
  create(slice(run, 0, count), isInPlace)
  create(slice(run, count, run.count - count), isInPlace)
end

-- Puts a run in its line, or else cuts it or the run in its way and leaves it for the next round.
local function place(run)
  local line, last = run.status, run.count - 1
  local other = entryBefore(run.queue, line, run.hold, run.rank + last, run.seq + last)
  local entry = entryOf(run, line)
  if other then
    local rank, seq, count = unpackEntry(other)
    local ahead = countBefore(other, line, run.rank, run.seq)
    if ahead == 0 then return cut(run, countBefore(entry, line, rank, seq), false) end
    if ahead < count then
      unplaced[#unplaced + 1] = run
      return cut(runOf(other), ahead, true)
    end
  end
  call('ZADD', LINES, '0', entry)
end

local function writeGathered()
  if #oldEntries + #newEntries + #newFields == 0 then return end
  writeAll('ZREM', LINES, oldEntries)
  writeAll('HDEL', RUNS, oldFields)
  writeAll('HDEL', IDS, oldIds)
  writeAll('HSET', RUNS, newFields)
  writeAll('ZADD', LINES, newEntries)
  oldEntries, oldFields, oldIds, newEntries, newFields = {}, {}, {}, {}, {}
end

local function isBehind(run, ahead)
  return run.rank >= ahead.rank + ahead.count and run.status == ahead.status and run.hold == ahead.hold
    and run.queue == ahead.queue
end

-- Whether a line has no job from the start of one run to the end of another.
local function isVacant(first, last)
  local other = entryBefore(last.queue, last.status, last.hold, last.rank + last.count - 1, last.seq + last.count - 1)
  return not other or countBefore(other, first.status, first.rank, first.seq) == string.byte(other, -1)
end

-- Runs that follow one another into a vacant stretch of a line need only one look between them.
local function placeAll(runs)
  local from = 1
  while runs[from] do
    local to = from
    while runs[to + 1] and isBehind(runs[to + 1], runs[to]) do to = to + 1 end
    if to > from and isVacant(runs[from], runs[to]) then
      for index = from, to do pushPair(newEntries, '0', entryOf(runs[index], runs[index].status)) end
      writeGathered()
    else
      for index = from, to do
        place(runs[index])
        writeGathered()
      end
    end
    from = to + 1
  end
end

local function flush()
  writeGathered()
  while #unplaced > 0 do
    local round = unplaced
    unplaced = {}
    placeAll(round)
  end
end
`;

/** Changing and deleting runs, or parts of them. */
export const REWRITES = `
local function forget(run)
  pushIds(oldIds, run)
  if run.hasLarge then pushIds(oldFields, run) end
end

local function applyChange(run, span, change)
  tally(run, -run.count)
  local isKept = change(run, span)
  if isKept then tally(run, run.count) end
  return isKept
end

local function rewriteParts(run, change)
  destroy(run)
  local passed = 0
  for _, part in ipairs(run.parts) do
    if part.skip > passed then create(slice(run, passed, part.skip - passed), true) end
    local piece = slice(run, part.skip, part.count)
    if applyChange(piece, part.span, change) then create(piece, false) else forget(piece) end
    passed = part.skip + part.count
  end
  -- The rest is left in growing pieces, or taking jobs one by one would rewrite all of it each time.
  local size = 4
  while passed < run.count do
    create(slice(run, passed, math.min(size, run.count - passed)), true)
    passed, size = passed + size, size * 2
  end
end

-- Makes each part a run and calls change(run, span), which edits its head and tells whether to keep it.
local function rewrite(runs, change)
  local bare, doomed = {}, {}
  for _, run in ipairs(runs) do
    if not run.bodies and run.parts then bare[#bare + 1] = run end
  end
  loadBodies(bare)
  for _, run in ipairs(runs) do
    local oldEntry = not run.parts and entryOf(run, run.status)
    if not oldEntry then
      rewriteParts(run, change)
    elseif applyChange(run, run.span, change) then
      oldEntries[#oldEntries + 1] = oldEntry
      link(run, false)
    else
      destroy(run)
      if run.bodies then forget(run) else doomed[#doomed + 1] = run end
    end
  end
  loadBodies(doomed)
  for _, run in ipairs(doomed) do forget(run) end
  flush()
end
`;

/** Jobs that were stored alone, such as those of many groups, become one run when a span gives them one head. */
export const JOINS = `
local function canJoin(run, other)
  return other and run.count == 1 and other.count == 1 and other.span == run.span and run.span.status
end

-- Joins runs[from] and those after it that fit, and gives the index of the next.
local function join(runs, from, change)
  local joined, ids, rows, count, bytes = runs[from], {}, {}, 0, 0
  local span = joined.span
  repeat
    local run = runs[from + count]
    tally(run, -1)
    destroy(run)
    count, bytes, joined.hasLarge = count + 1, bytes + #run.bodies, joined.hasLarge or run.hasLarge
    ids[count], rows[count] = sub(run.bodies, 1, ${ID_LENGTH}), sub(run.bodies, ${ID_LENGTH} + 1)
    local following = runs[from + count]
  until count == ${MAX_RUN_JOBS} or bytes >= ${MAX_RUN_CHARS}
    or not following or following.span ~= span or following.seq ~= run.seq + 1
  joined.count, joined.bodies = count, table.concat(ids) .. table.concat(rows)
  change(joined, span)
  tally(joined, count)
  create(joined, false)
  return from + count
end

-- Like rewrite, for runs that have spans.
local function rewriteJoining(runs, change)
  local lone, others = {}, {}
  for index, run in ipairs(runs) do
    local list = (canJoin(run, runs[index + 1]) or canJoin(run, runs[index - 1])) and lone or others
    list[#list + 1] = run
  end
  loadBodies(lone)
  local from = 1
  while lone[from] do from = join(lone, from, change) end
  rewrite(others, change)
end
`;
