# Completion of ffkv and ffkv-cli for fish.
for program in ffkv ffkv-cli
    complete --command $program --arguments "($program __complete (commandline --current-process --cut-at-cursor) 2>/dev/null)"
end
