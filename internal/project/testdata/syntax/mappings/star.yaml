steps:
  - select: [*]
