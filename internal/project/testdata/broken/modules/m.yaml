options:
  N: {type: integer, default: many}
  B: {type: bool}
tasks: []
