connections:
  incoming: ./incoming
  shop: sqlite:shop.sqlite
  out: sqlite:out.sqlite
