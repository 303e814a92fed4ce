description: Opens a review for each large order.
connection: warehouse
tasks:
  - name: Create table
    sql: create table if not exists reviews (order_id integer primary key, note text)
  - name: Open reviews
    source:
      sql: select id, customer from orders where amount > :large
    sql: insert into reviews values (:id, 'call ' || :customer) on conflict do nothing
