steps:
  - filter: "Order Id" > 3
