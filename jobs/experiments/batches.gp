runs = "full 100 10 1"
name(i) = i == 1 ? "full gradient" : i == 4 ? "SGD" : "batch ".word(runs, i)
set multiplot layout 1,3
set xlabel "iterations"
set ylabel "F"
plot [0:200] for [i = 1:4] word(runs, i).".txt" using 1:3 linetype i title name(i)
unset key
# A pass takes about 4 n p flops.
set xlabel "flops"
set logscale x
set format x "10^{%T}"
plot [1e2:1e9] for [i = 1:4] word(runs, i).".txt" using ($2 * 4 * 10000 * 20):3 linetype i
unset logscale x
set format x
set xlabel "iterations"
set ylabel "F - F*"
set xtics 500
set logscale y
set format y "10^{%T}"
plot [0:2000] [1e-10:1] for [i = 1:4] word(runs, i).".txt" using 1:4 linetype i linewidth 1.2
unset multiplot
