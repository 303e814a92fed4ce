description: Keeps a version of each customer for every name and city that it has had.
from: shop:customers.csv
to: dw:dim_customer
mode: scd2
key: [customer_id]
track: [name, city]
effective: changed
surrogate_key: customer_key
