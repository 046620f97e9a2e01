# Packages the core for a block design, in the folder `ip`, and for Vitis. It was scheduled for @MHZ@ MHz.
# Any master may read any array, so connect all to one memory. In this folder, run: vivado -mode batch -source package.tcl
create_project -force packaging packaging -part @PART@
add_files -norecurse @CORE@.v
set_property top @CORE@ [current_fileset]
update_compile_order -fileset sources_1

ipx::package_project -root_dir ip -vendor trefoil -library kernel -taxonomy /KernelIP -import_files
set core [ipx::current_core]
foreach bus {s_axi_control @MASTERS@} {
    ipx::associate_bus_interfaces -busif $bus -clock ap_clk $core
}
set_property sdx_kernel true $core
set_property sdx_kernel_type rtl $core
ipx::create_xgui_files $core
ipx::update_checksums $core
ipx::save_core $core
close_project -delete

package_xo -force -xo_path @CORE@.xo -kernel_name @CORE@ -ip_directory ip -kernel_xml kernel.xml
