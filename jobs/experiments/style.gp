# What the figures share. The colours stay apart for colour-blind readers.
set linetype 1 linecolor "#0072b2" linewidth 2
set linetype 2 linecolor "#d55e00" linewidth 2
set linetype 3 linecolor "#009e73" linewidth 2
set linetype 4 linecolor "#cc79a7" linewidth 2
set linetype 5 linecolor "#e69f00" linewidth 2
set linetype 6 linecolor "#555555" linewidth 1.5 dashtype 2
set style data lines
set border 3
set tics nomirror
set grid linetype 1 linecolor "#e6e6e6" linewidth 1
set key reverse Left samplen 2
