import { JOB_STATUSES } from '../../../src/store/store.js';
import { FORMAT } from '../layout.js';

/** What every script starts with. Its first argument is its request, as JSON. */
export const BASICS = `
local META, IDS, INBOX, RUNS, LINES, COUNTS, RECORDS, RECORD_ORDER = unpack(KEYS)
local WAITING, BLOCKED, DELAYED, RESERVED = 0, 1, 2, 3
-- Stands in for a status in the line that has all of a queue's runs, by seq.
local ANY = ${JOB_STATUSES.length}
-- Stands in for a status in the count of the blocked jobs that wait for their group.
local GROUPED = ANY + 1
local request = cjson.decode(ARGV[1])
-- Lua's own conversion of numbers keeps only 14 digits, so they are written with format('%d').
local call, format, pack, sub = redis.call, string.format, struct.pack, string.sub

local function clock()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function checkFormat(stored)
  if stored and tonumber(stored) > ${FORMAT} then error('TOONEW format ' .. stored, 0) end
end

local LOCATOR = '>I6s'
`;

/** Commands on any number of values. */
export const BATCHES = `
-- unpack fails at 8,000 values. The number is even, so that pairs stay together.
local CHUNK = 4000

local function writeAll(command, key, values)
  local count = #values
  for from = 1, count, CHUNK do
    call(command, key, unpack(values, from, math.min(count, from + CHUNK - 1)))
  end
end

local function readAll(key, fields)
  local count = #fields
  if count > 0 and count <= CHUNK then return call('HMGET', key, unpack(fields)) end
  local values = {}
  for from = 1, count, CHUNK do
    local chunk = call('HMGET', key, unpack(fields, from, math.min(count, from + CHUNK - 1)))
    for index = 1, #chunk do values[from + index - 1] = chunk[index] end
  end
  return values
end

local function pushPair(list, first, second)
  local count = #list
  list[count + 1], list[count + 2] = first, second
end
`;
