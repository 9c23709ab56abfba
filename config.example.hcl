# Every setting of ffkv, with its default. Use it with: ffkv --config FILE
# Each is also a flag, with dashes for underscores. A flag wins over the file.
# SIGHUP reloads the users and the tls_ files; the rest takes a restart.

# Where the data is kept, relative to the working directory. With "", nothing is stored.
data_dir = ""

# What a reply means.
#   strict:   synced, so it survives power loss
#   everysec: written to the OS, so it survives kill -9; synced within a second
durability = "strict"

# Where strings, hashes and sets are. Filters are always in RAM, and a data directory opens with either.
#   memory: in RAM too
#   hybrid: on disk, behind a cache
storage = "memory"

# The size of that cache. Changes that no checkpoint has take up to half as much again.
cache_bytes = "256MiB"

# A checkpoint starts when the log has grown by this much, which bounds restart time...
checkpoint_wal_bytes = "256MiB"

# ...and this often, if anything changed.
checkpoint_interval = "5m"

# debug, info, warn or error. The log goes to standard error.
log_level = "info"

# text, or json for an object a line.
log_format = "text"

# A command that takes this long goes into SLOWLOG.
slowlog_threshold = "10ms"

# The address to listen on, or "none". One beyond loopback needs a user.
bind = "127.0.0.1:6382"

# With true it needs none, and anyone who can reach the port can read and delete every key.
allow_remote_without_users = false

# With a user, every client has to log in. docs/security.md has the rules.
# user "app" {
#   password_hashes = ["the output of ffkv-cli hash-password"]
#   keys            = ["seen:*"]
#   allow           = ["@bloom", "@cuckoo", "expire"]
#   deny            = ["cf.del"]
# }

# With a certificate and its key, that address serves only TLS...
tls_cert_file = ""
tls_key_file = ""

# ...and with this, only to clients whose certificate one of these authorities has signed.
tls_client_ca_file = ""

# A Unix socket to listen on as well. It has no TLS, and users log in as on the port.
unix_socket = ""
unix_socket_mode = "0600"

# The address for /metrics, /healthz and /readyz, in plain HTTP with no login.
metrics_bind = "none"

# The rest are limits. docs/limits.md says what each counts, and what happens beyond it.
# KiB, MiB and GiB are powers of 1024; KB, MB and GB are powers of 1000.

# A size, or a share of the machine's or the container's memory.
max_memory = "75%"
max_filter_bytes = "64MiB"

# "auto" is 256 MiB, or an eighth of a filesystem that is smaller than 2 GiB.
min_free_disk = "auto"

max_connections = 10000
max_request_bytes = "512MiB"
max_arguments = 8388608
max_reply_bytes = "1GiB"
max_unread_reply_bytes = "64MiB"
max_waiting_request_bytes = "1GiB"
max_transaction_bytes = "1GiB"
max_tracked_keys = 1000000
stall_timeout = "1m"

max_transfers = 1024
max_exports = 8
transfer_timeout = "5m"
