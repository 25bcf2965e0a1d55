import { GROUP_HOLD } from '../../../src/store/store.js';

/** Changes to runs, gathered so that `flush` makes them with one command for each kind. */
export const EDITS = `
local oldEntries, oldFields, oldIds, newEntries, newFields = {}, {}, {}, {}, {}
-- Runs that join a line ordered by rank, where they may fall among the jobs of another run.
local unplaced = {}
local countChanges = {}

local function tally(run, change)
  local field = countField(run.status, run.queue)
  countChanges[field] = (countChanges[field] or 0) + change
  if sub(run.hold, 1, ${GROUP_HOLD.length}) == '${GROUP_HOLD}' then
    field = countField(GROUPED, run.queue)
    countChanges[field] = (countChanges[field] or 0) + change
  end
end

-- Stores a run's head and puts it in line. isInPlace: its jobs stood just there before.
local function link(run, isInPlace)
  pushPair(newFields, headField(run.seq), packHead(run))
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
  if #oldEntries + #newFields == 0 then return end
  writeAll('ZREM', LINES, oldEntries)
  writeAll('HDEL', RUNS, oldFields)
  writeAll('HDEL', IDS, oldIds)
  writeAll('HSET', RUNS, newFields)
  writeAll('ZADD', LINES, newEntries)
  oldEntries, oldFields, oldIds, newEntries, newFields = {}, {}, {}, {}, {}
end

local function flush()
  writeGathered()
  while #unplaced > 0 do
    local round = unplaced
    unplaced = {}
    for _, run in ipairs(round) do
      place(run)
      writeGathered()
    end
  end
  for field, change in pairs(countChanges) do
    if change ~= 0 and call('HINCRBY', COUNTS, field, change) == 0 then call('HDEL', COUNTS, field) end
    countChanges[field] = nil
  end
end
`;

/** Changing and deleting the jobs of a selection. */
export const REWRITES = `
local function isWhole(run) return run.parts[1].count == run.count end

local function forget(run)
  pushIds(oldIds, run)
  if run.hasLarge then pushIds(oldFields, run) end
end

local function applyChange(run, part, change)
  tally(run, -run.count)
  local isKept = change(run, part)
  if isKept then tally(run, run.count) end
  return isKept
end

local function rewriteParts(run, change)
  destroy(run)
  local passed = 0
  for _, part in ipairs(run.parts) do
    if part.skip > passed then create(slice(run, passed, part.skip - passed), true) end
    local piece = slice(run, part.skip, part.count)
    if applyChange(piece, part, change) then create(piece, false) else forget(piece) end
    passed = part.skip + part.count
  end
  -- The rest is left in growing pieces, or taking jobs one by one would rewrite all of it each time.
  local size = 4
  while passed < run.count do
    create(slice(run, passed, math.min(size, run.count - passed)), true)
    passed, size = passed + size, size * 2
  end
end

-- Makes each selected part a run and calls change(run, part), which edits its head and tells whether to keep it.
local function rewrite(runs, change)
  local bare, doomed = {}, {}
  for _, run in ipairs(runs) do
    if not run.bodies and not isWhole(run) then bare[#bare + 1] = run end
  end
  loadBodies(bare)
  for _, run in ipairs(runs) do
    local oldEntry = isWhole(run) and entryOf(run, run.status)
    if not oldEntry then
      rewriteParts(run, change)
    elseif applyChange(run, run.parts[1], change) then
      oldEntries[#oldEntries + 1] = oldEntry
      link(run, false)
    else
      destroy(run)
      doomed[#doomed + 1] = run
    end
  end
  loadBodies(doomed)
  for _, run in ipairs(doomed) do forget(run) end
  flush()
end
`;
