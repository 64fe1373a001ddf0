set multiplot layout 1,3
set logscale xy
set format y "10^{%T}"
set key bottom left
set title "Variance of a batch's gradient"
set xlabel "batch b, of 10,000 rows"
plot "variance.txt" using 1:4 linetype 6 title "logged variance / b", \
  "" using 1:2 with points linetype 1 pointtype 6 title "with replacement", \
  "" using 1:3 with points linetype 2 pointtype 2 title "without"
batches = "20 400 2000"
shares = "0.5% 10% 50%"
set format y
set ylabel "F"
set title "A 2-32-32-3 network, by epochs"
unset logscale x
set xlabel "epochs"
set key top right
plot [] [0.01:2] for [i = 1:3] word(batches, i).".txt" using 0:3 linetype i linewidth 1.5 title "batch of ".word(shares, i)
set title "The same runs, by steps"
set logscale x
set format x "10^{%T}"
set xlabel "steps"
unset key
plot [] [0.01:2] for [i = 1:3] word(batches, i).".txt" using 1:3 linetype i linewidth 1.5
unset multiplot
