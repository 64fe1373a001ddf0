unset grid
set border 15
set size ratio -1
set autoscale fix
set xlabel "x_1"
set ylabel "x_2"
set key bottom left opaque box height 0.5
set multiplot layout 2,2
do for [column = 4:5] {
  do for [sum in "logistic quadratic"] {
    set contour
    unset surface
    set cntrparam levels 12
    set table $contours
    splot sum."-map.txt" using 1:2:(log($3))
    unset table
    set title (sum eq "logistic" ? "Logistic, n = 10: " : "Noisy quadratic: ") \
      .(column == 4 ? "gradient variance" : "share of single steps that go uphill")
    set palette defined (0 "#ffffff", 1 (column == 4 ? "#8c96c6" : "#fdbb84")) maxcolors 12
    plot sum."-map.txt" using 1:2:column with image notitle, \
      $contours linecolor "#aaaaaa" linewidth 1 notitle, \
      sum."-sgd.txt" with linespoints linetype 2 linewidth 1.2 pointtype 7 pointsize 0.5 title "SGD, one run", \
      sum."-gd.txt" linetype 1 linewidth 3.5 title "GD", \
      sum."-mean.txt" linecolor "black" linewidth 2 dashtype 2 title "SGD, mean of 500"
    unset key
  }
}
unset multiplot
