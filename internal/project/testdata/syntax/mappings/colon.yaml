steps:
  - filter: note = 'a: b'
