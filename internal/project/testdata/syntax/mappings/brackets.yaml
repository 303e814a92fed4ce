steps:
  - select: [a[1]]
