description: Runs inside the warehouse, after sales.
from: warehouse:sales
steps:
  - aggregate:
      by: [region, country]
      columns:
        orders: count(*)
        revenue: sum(amount)
  - sort: [revenue desc]
to: warehouse:revenue_by_country
mode: replace
