description: A Parquet file for the analysts.
from: warehouse:sales
steps:
  - aggregate:
      by:
        - month: cast(date_trunc('month', placed) as date)
        - region
      columns:
        revenue: sum(amount)
  - sort: [month, region]
to: lake:monthly_revenue.parquet
mode: replace
