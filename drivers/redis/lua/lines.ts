import { MAX_RUN_JOBS } from '../layout.js';

/**
 * The order of runs. An entry of `lines` is the position of a run's first job, in bytes that sort as
 * scans do, and then its count. No job of a line ever sorts between two jobs of another run.
 */
export const LINES = `
-- Two's complement sorts rightly behind a byte that puts the negative places first.
local function positionOf(queue, line, hold, place, seq)
  return pack('>sBsBi8I6', queue, line, hold, place < 0 and 0 or 1, place, seq)
end

local function entryOf(run, line)
  local hold, place = run.hold, line <= BLOCKED and run.rank or run.at
  if line == ANY then hold, place = '', 0 end
  return pack('>sBsBi8I6B', run.queue, line, hold, place < 0 and 0 or 1, place, run.seq, run.count)
end

-- Gives the place, seq and count.
local function unpackEntry(entry)
  return struct.unpack('>i8I6B', entry, #entry - 14)
end

-- How many jobs of an entry sort before a position that has the same hold.
local function countBefore(entry, line, place, seq)
  local firstPlace, firstSeq, count = unpackEntry(entry)
  local before = seq - firstSeq
  if line <= BLOCKED then
    local steps = place - firstPlace
    before = steps + (before > steps and 1 or 0)
  elseif place ~= firstPlace then
    before = place > firstPlace and count or 0
  end
  return math.max(0, math.min(count, before))
end

-- The last entry with this hold that starts before the position.
local function entryBefore(queue, line, hold, place, seq)
  return call('ZREVRANGEBYLEX', LINES, '(' .. positionOf(queue, line, hold, place, seq),
    '[' .. pack('sBs', queue, line, hold), 'LIMIT', '0', '1')[1]
end

local function runOf(entry)
  local _, seq = unpackEntry(entry)
  return unpackHead(call('HGET', RUNS, headField(seq)))
end
`;

/** Finding runs by their place in a line, or by the jobs in them. */
export const SEARCHES = `
local function lineStart(queue, line) return '[' .. pack('sB', queue, line) end
local function lineEnd(queue, line) return '(' .. pack('sB', queue, line + 1) end
local function timeBound(queue, line, at) return '(' .. positionOf(queue, line, '', at, 0) end

-- A selection has the fields of some runs, head and then bodies. Where only a part of a run is meant,
-- parts has { skip, count } under the index of its head.
local function newSelection() return { fields = {}, parts = {} } end

local function pick(selection, seq, count, skip, taken)
  local fields = selection.fields
  local index = #fields + 1
  fields[index], fields[index + 1] = headField(seq), bodiesField(seq)
  if taken < count then selection.parts[index] = { skip = skip, count = taken } end
end

-- Selects the first jobs between two bounds, or going down the last ones.
local function selectBetween(selection, from, to, wanted, descending)
  -- Full runs fill any claim within one small page.
  local page = math.min(wanted, 32)
  while wanted > 0 do
    local entries = call(descending and 'ZREVRANGEBYLEX' or 'ZRANGEBYLEX', LINES, from, to, 'LIMIT', '0', format('%d', page))
    for index = 1, #entries do
      local _, seq, count = unpackEntry(entries[index])
      local taken = count < wanted and count or wanted
      pick(selection, seq, count, descending and count - taken or 0, taken)
      wanted = wanted - taken
      if wanted == 0 then return selection end
    end
    if #entries < page then break end
    from, page = '(' .. entries[page], wanted
  end
  return selection
end

local function textsOf(selection)
  local texts = readAll(RUNS, selection.fields)
  for index = 1, #texts do
    if not texts[index] then damaged() end
  end
  return texts
end

-- The first jobs between two bounds, as runs. One that is not meant as a whole has parts.
local function runsBetween(from, to, wanted)
  local selection, runs = selectBetween(newSelection(), from, to, wanted), {}
  local texts = textsOf(selection)
  for index = 1, #texts, 2 do
    local run, part = unpackHead(texts[index], texts[index + 1]), selection.parts[index]
    run.parts = part and { part }
    runs[#runs + 1] = run
  end
  return runs
end

local function runWith(queue, seq)
  local entry = entryBefore(queue, ANY, '', 0, seq + 1)
  local run = entry and runOf(entry)
  return run and seq < run.seq + run.count and run
end

local function headsOf(seq, count)
  local fields = {}
  for index = 1, count do fields[index] = headField(seq + index - 1) end
  return readAll(RUNS, fields)
end

-- The runs of spans of consecutive jobs, { queue, seq, count, version }, given by rising seq. A run has its
-- span if that covers it, and else parts with theirs. Gives nothing if a job is missing or has another version.
local function runsOfSpans(spans)
  local fields, runs, run = {}, {}, nil
  for index, span in ipairs(spans) do fields[index] = headField(span.seq) end
  local firstHeads = readAll(RUNS, fields)
  for index, span in ipairs(spans) do
    local seq, stop = span.seq, span.seq + span.count
    local heads, headsFrom = nil, nil
    while seq < stop do
      if not run or seq >= run.seq + run.count then
        local head = firstHeads[index]
        if seq > span.seq then
          if not heads or heads[seq - headsFrom + 1] == nil then
            -- After a job that is stored alone, more of them are likely.
            heads, headsFrom = headsOf(seq, run.count == 1 and math.min(stop - seq, ${MAX_RUN_JOBS}) or 1), seq
          end
          head = heads[seq - headsFrom + 1]
        end
        run = head and unpackHead(head) or runWith(span.queue, seq)
        if not run then return nil end
        runs[#runs + 1] = run
      end
      if span.version and span.version ~= run.version then return nil end
      local runStop = run.seq + run.count
      local count = (stop < runStop and stop or runStop) - seq
      if count == run.count then
        run.span = span
      else
        run.parts = run.parts or {}
        run.parts[#run.parts + 1] = { skip = seq - run.seq, count = count, span = span }
      end
      seq = seq + count
    end
  end
  return runs
end
`;
