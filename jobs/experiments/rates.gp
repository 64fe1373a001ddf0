set multiplot layout 1,3
set logscale xy
set format "10^{%T}"
set xlabel "steps k"
set ylabel "F - F*"
set key bottom left
set title "Strongly convex: floors, and 1/k"
plot [1e2:4e5] [1e-6:10] "fixed-0.04.txt" using 1:4 linetype 3 title "step 0.04", \
  "fixed-0.01.txt" using 1:4 linetype 4 title "step 0.01", \
  "inverse.txt" using 1:4 linetype 2 title "step 40 / k", 10 / x linetype 6 title "slope -1"
set title "Convex: 1/√k"
plot [1e2:1e5] "convex.txt" using 1:4 linetype 2 title "step 2 / √k", 0.1 / sqrt(x) linetype 6 title "slope -1/2"
set title "Strongly convex: linear rates"
unset logscale x
set format x
set key bottom right
set xlabel "passes over the data"
plot [0:60] [1e-14:1] "sgd.txt" every 10 using 2:4 linetype 2 title "SGD", "gd.txt" using 2:4 linetype 1 title "GD", \
  "svrg.txt" using 2:4 linetype 3 title "SVRG", "sag.txt" using 2:4 linetype 4 title "SAG", \
  "saga.txt" using 2:4 linetype 5 title "SAGA"
unset multiplot
