options:
  ANALYZE: {type: boolean, default: True}
  NOTE:
tasks:
  - name: load
    load: target
    overwrite: true
