steps:
  - limit: 1
 to: x
