create table orders as
	with recursive n(id) as (select 1 union all select id + 1 from n limit 500000)
	select id, 'customer ' || (id * 7919 % 5003) as customer, id * 31 % 997 as price from n;
create index by_customer on orders(customer, price);
select max(total) from (select sum(price) over (partition by customer order by id) as total from orders);
create virtual table search using fts5(text);
insert into search select json_object('who', customer, 'paid', price) from orders limit 100000;
select count(*) from search where text match 'customer AND 42*';
