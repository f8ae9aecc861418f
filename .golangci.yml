version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  exclusions:
    presets:
      - std-error-handling
  settings:
    misspell:
      mode: restricted
formatters:
  enable:
    - gofmt
    - goimports
