from: incoming:orders.csv
to: shop:orders
mode: replace
