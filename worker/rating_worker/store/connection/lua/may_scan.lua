-- Whether this user may list keys. Trying it would leave a refusal in Redis's ACL log.

-- fakeredis has no ACLs.
return not redis.acl_check_cmd or redis.acl_check_cmd('SCAN', '0')
