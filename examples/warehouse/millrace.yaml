connections:
  incoming: ./incoming
  warehouse: sqlite:warehouse.sqlite
vars:
  large: 100
environments:
  # Another file, to run the same scenario against.
  acceptance:
    connections:
      incoming: inherit
      warehouse: sqlite:acceptance.sqlite
    vars:
      large: 250
