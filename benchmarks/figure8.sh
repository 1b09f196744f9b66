#!/bin/sh
# The first paper's Figure 8, at a reduced budget: sh benchmarks/figure8.sh OUT
fovea sweep paper --out "$1" --what-from paper --where-widths 500 500 \
  --where.steps 400 --where.batch 100 --seeds 2 --trials 3000 --after 1 --separately --vary \
  display.noise=0.25,0.5,0.75,1 \
  display.frequency=0.02,0.035,0.05,0.07,0.1,0.14,0.2 \
  display.bandwidth=0.025,0.05,0.1,0.3 \
  display.offset_spread=10,20,30,60 \
  where.steps=100,200,400,1200 \
  where_widths=125x125,250x250,500x500,1000x1000 \
  retina.azimuths=6,12,24,36,48
