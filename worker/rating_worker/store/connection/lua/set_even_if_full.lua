-- Sets fields of keys.hash. After a write that cannot grow, a full Redis lets a script make others.

redis.call('HDEL', keys.hash, ARGV[REST])
redis.call('HSET', keys.hash, unpack(ARGV, REST))
