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

# The most memory for one filter. Filters that are already larger stay whole.
# KiB, MiB and GiB are powers of 1024; KB, MB and GB are powers of 1000.
max_filter_bytes = "64MiB"

# A checkpoint starts when the log has grown by this much, which bounds restart time...
checkpoint_wal_bytes = "256MiB"

# ...and this often, if anything changed.
checkpoint_interval = "5m"

# debug, info, warn or error. The log goes to standard error.
log_level = "info"
