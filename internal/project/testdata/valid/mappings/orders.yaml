from: shop:orders
to: dw:orders
mode: append
