"""The Lua scripts of the store in Redis."""

# Writes unless a value has changed since it was read. KEYS: state, outbox, then the table's own.
# ARGV: the expected state, time, rows, one argument of the table's, then (key, hash of the old value, new value)...
_COMPARE_AND_SET = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
for i = 5, #ARGV, 3 do
  if redis.sha1hex(get(ARGV[i]) or '') ~= ARGV[i + 1] then return 0 end
end
if ARGV[3] ~= '' then redis.call('XADD', KEYS[2], '*', 'time', ARGV[2], 'rows', ARGV[3]) end
for i = 5, #ARGV, 3 do set(ARGV[i], ARGV[i + 2]) end
return 1"""
SET_USERS = f"""
local function get(number) return redis.call('GET', KEYS[2 + number]) end
local function set(number, value)
  if value == '' then redis.call('DEL', KEYS[2 + number])
  elseif ARGV[4] == '0' then redis.call('SET', KEYS[2 + number], value)
  else redis.call('SET', KEYS[2 + number], value, 'PX', ARGV[4]) end
end{_COMPARE_AND_SET}"""
SET_ITEMS = f"""
local function get(key) return redis.call('HGET', KEYS[3], key) end
local function set(key, record)
  local revision = string.format('%.0f', math.max((redis.call('GET', KEYS[5]) or 0) + 1, ARGV[4]))
  redis.call('HSET', KEYS[3], key, record)
  redis.call('ZADD', KEYS[4], revision, key)
  redis.call('SET', KEYS[5], revision)
end{_COMPARE_AND_SET}"""

ITEMS_SINCE = """
local found = redis.call('ZRANGE', KEYS[3], '(' .. ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2])
if #found == 0 then return {redis.call('GET', KEYS[1]), {}, ARGV[1]} end
return {redis.call('GET', KEYS[1]), redis.call('HMGET', KEYS[2], unpack(found)),
        redis.call('ZSCORE', KEYS[3], found[#found])}"""

# For the few small values that must change while memory is full: Redis lets a script that has written go on.
SET_ALWAYS = "redis.call('DEL', KEYS[1]) return redis.call('SET', KEYS[1], ARGV[1])"
SET_IF_PRESENT = "return redis.call('DEL', KEYS[1]) == 1 and redis.call('SET', KEYS[1], ARGV[1])"
