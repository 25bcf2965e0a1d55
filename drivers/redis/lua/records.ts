/** Records. The stored text is the version, `at` and the value, with a space between. */
export const RECORDS = String.raw`
local function recordField(kind, key) return kind .. '\0' .. key end
local function recordEntry(kind, at, key) return pack('>sI8', kind, at) .. key end

-- Gives the version, 0 for no record, and at.
local function unpackRecord(text)
  if not text then return 0 end
  local version, at = string.match(text, '^(%d+) (%d+) ')
  return tonumber(version), tonumber(at)
end
`;

/** Puts and drops: `{ kind, key, version }`, and for a put also `at` and `value`. */
export const RECORD_WRITES = `
local function checkRecords(writes)
  local fields = {}
  for index, write in ipairs(writes) do fields[index] = recordField(write.kind, write.key) end
  for index, text in ipairs(readAll(RECORDS, fields)) do
    local write = writes[index]
    local version, at = unpackRecord(text)
    if version ~= write.version then return false end
    write.field, write.storedAt = fields[index], at
  end
  return true
end

local function writeRecords(writes, stamp)
  local left, joined, dropped, put = {}, {}, {}, {}
  for _, write in ipairs(writes) do
    if write.at ~= write.storedAt then
      if write.storedAt then left[#left + 1] = recordEntry(write.kind, write.storedAt, write.key) end
      if write.at then pushPair(joined, '0', recordEntry(write.kind, write.at, write.key)) end
    end
    if write.value then
      pushPair(put, write.field, format('%d %d ', stamp, write.at) .. write.value)
    else
      dropped[#dropped + 1] = write.field
    end
  end
  writeAll('ZREM', RECORD_ORDER, left)
  writeAll('ZADD', RECORD_ORDER, joined)
  writeAll('HDEL', RECORDS, dropped)
  writeAll('HSET', RECORDS, put)
end
`;
