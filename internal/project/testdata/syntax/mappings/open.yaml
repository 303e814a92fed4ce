from: 'shop:t
to: dw:t
mode: replace
