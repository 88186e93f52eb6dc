-- Sets fields of keys.hash. A full Redis allows that since the first write, HDEL, uses no memory.

redis.call('HDEL', keys.hash, ARGV[REST])
redis.call('HSET', keys.hash, unpack(ARGV, REST))
