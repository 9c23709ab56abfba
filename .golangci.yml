version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions:
        # Closing a socket loses nothing that a reply has promised.
        - (net.Conn).Close
        - (*github.com/ffkv/ffkv/protocol/socket.Conn).Close
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
