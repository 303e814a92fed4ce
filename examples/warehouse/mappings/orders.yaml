description: Adds the orders that the warehouse does not have yet.
from: incoming:orders.csv
to: warehouse:orders
key: [id]
module: insert_new
options:
  stamp: true
