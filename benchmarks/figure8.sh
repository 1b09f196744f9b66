#!/bin/sh
# The first paper's Figure 8, at a reduced budget: sh benchmarks/figure8.sh OUT
fovea sweep paper --out "$1" --what-from paper --display.min-contrast 0.7 --where-widths 250 250 \
  --where.optimiser muon --where.learning-rate 0.003 --where.steps 500 --where.batch 150 \
  --seeds 2 --trials 3000 --after 1 --separately --vary \
  display.noise=0.5,0.75,1 \
  display.frequency=0.02,0.04,0.07,0.1,0.14,0.2 \
  display.bandwidth=0.025,0.05,0.1,0.2 \
  display.offset_spread=15,30,60 \
  where.steps=125,250,500,1000 \
  where_widths=60x60,125x125,250x250,500x500 \
  retina.azimuths=6,12,24,48
