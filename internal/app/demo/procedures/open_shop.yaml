description: Makes up the shop's customers and orders.
connection: shop
tasks:
  - name: make tables
    sql: |
      drop table if exists orders;
      drop table if exists customers;
      create table customers (id integer primary key, name text not null, country_code text not null);
      create table orders (
        id integer primary key,
        customer_id integer not null references customers,
        placed date not null,
        status text not null,
        amount decimal(10,2) not null
      )
  - name: add customers
    sql: |
      insert into customers
      with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
      select i, 'Customer ' || i, substr('USUSUSUSDEDEDEINININJPJPFRFRBRCANO', 1 + 2 * (i * 7 % 17), 2) from n
  - name: add orders
    sql: |
      insert into orders
      with recursive n(i) as (select 1 union all select i + 1 from n where i < 100000)
      select i, 1 + i * 7919 % 2000, date('2023-07-01', '+' || (i * 31 % 550) || ' days'),
        case when i % 23 = 0 then 'cancelled' else 'shipped' end, (500 + i * 104729 % 19500) / 100.0
      from n
