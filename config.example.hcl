# Every setting of ffkv, with its default. Use it with: ffkv --config FILE
# Each is also a flag, with dashes for underscores. A flag wins over the file.

# The address to listen on. Anyone who can reach it can read and delete every key.
bind = "127.0.0.1:6382"

# Where the data is kept, relative to the working directory. With "", nothing is stored.
data_dir = ""

# What a reply means.
#   strict:   synced, so it survives power loss
#   everysec: written to the OS, so it survives kill -9; synced within a second
durability = "strict"

# A checkpoint starts when the log has grown by this much, which bounds restart time...
checkpoint_wal_bytes = "256MiB"

# ...and this often, if anything changed.
checkpoint_interval = "5m"

# debug, info, warn or error. The log goes to standard error.
log_level = "info"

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
