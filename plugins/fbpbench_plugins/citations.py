"""The sources that the built-in entries cite."""

BOUGOURZI = "Bougourzi, Dornaika and Taleb-Ahmed (2022), doi:10.1016/j.knosys.2022.108246"
LIN = "Lin, Lin, Wang and Wu (2019), doi:10.3390/app9132593"
LIANG = "Liang, Lin, Jin, Xie and Li (2018), SCUT-FBP5500, ICPR"
TIMM = "Wightman (2019), PyTorch Image Models"
OQUAB = "Oquab et al. (2024), DINOv2, arXiv:2304.07193"
