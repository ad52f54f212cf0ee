# Names that stand for several recipes in `benchmark --models`.
table2:
  - cmgan-baseline
  - cmgan-masked-r1
  - cmgan-s
  - cmgan-g-g
  - cmgan-g-stylemap
  - cmgan-g-s-plain
  - cmgan-g-s
  - cmgan-perceptual
  - cmgan-ot
  - comodgan-no-ot
  - comodgan-ot
  - lama-no-ot
  - lama-ot
table3:
  - context-encoder-rec
  - context-encoder
