connection: dw
tasks:
  - name: Record
    sql: insert into audit values ('<% kept %>', :region)
    template: false
    ignore_errors: true
    transaction: own
  - name: Copy flags
    source: {connection: shop, sql: "select id, flag from flags"}
    sql: |
      update orders
      set flag = :flag where id = :id
  - name: Count
    script: int n = 1;
    always: true
